"""The gate stands before every service: it records requests and applies request faults."""
