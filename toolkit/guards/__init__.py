"""What keeps a run safe: time limits, approvals that run once, and hidden keys."""
