"""What every layer uses: errors, frequencies, seeds, digests and the wording of lists."""
