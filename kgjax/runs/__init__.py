"""The folders of runs and studies, and the files in them."""
