"""The plan of a render: its windows, its streams and its report."""
