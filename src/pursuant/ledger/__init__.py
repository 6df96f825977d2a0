"""What happened, durably: operations, receipts, approvals and the audit trail."""
