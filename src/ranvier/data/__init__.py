"""From files to frames, and from frames and arrays to the numbers a network takes."""
