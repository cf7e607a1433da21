"""`corpus compare`: train a proxy model on two releases and compare validation loss."""
