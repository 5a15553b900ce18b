"""What every layer uses: errors, frequencies, seeds and the wording of lists."""
