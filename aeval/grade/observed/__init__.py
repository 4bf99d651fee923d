"""What a transcript shows: runs of shipped scripts, crashes, and what the machine denied or lacks."""
