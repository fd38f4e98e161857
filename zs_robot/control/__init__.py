"""One control tick: policy, assistance, safety filter and status."""
