"""The `rights` stage: URL blocklists, opt-out signals and copies of protected works."""
