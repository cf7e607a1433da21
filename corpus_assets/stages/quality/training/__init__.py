"""The trainers behind `corpus train quality`."""
