"""What a task sees while it runs: its context, its templates and its XComs."""
