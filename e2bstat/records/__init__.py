"""What a fit was asked to do, what it did and what it found, as frozen records."""
