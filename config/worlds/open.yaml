# An open floor.
walls: []
