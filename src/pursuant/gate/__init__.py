"""The path of one call: facts, verdict, intent, tool, outcome, receipt."""
