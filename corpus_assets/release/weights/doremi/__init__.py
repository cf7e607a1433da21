"""Domain weights learned with DoReMi."""
