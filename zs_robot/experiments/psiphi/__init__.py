"""The experiments of the ΨΦ-learning paper, and their like on our robots."""
