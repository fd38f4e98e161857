"""The operator's page in the browser. It reaches the runtime through the public topics only."""
