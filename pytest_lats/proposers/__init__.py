"""Where candidates come from: prompts, replies and small edits."""
