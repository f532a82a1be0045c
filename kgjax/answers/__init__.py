"""A trained model answering by label: predict, suggest, explain and export."""
