"""The graphs on which the ranking network is pretrained."""
