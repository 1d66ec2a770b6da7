"""`chaos explore`: finds every fault point in a history, and tries each one."""
