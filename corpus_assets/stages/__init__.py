"""The stage contract, and one package per stage."""
