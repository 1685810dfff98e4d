"""The model that runs on this machine: its process and its weights."""
