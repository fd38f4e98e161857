"""What robots of all kinds share: their files, features, sensors and recordings."""
