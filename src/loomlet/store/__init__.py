"""Models on the disk: our own folders, other libraries' checkpoints, and exports."""
