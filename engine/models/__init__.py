"""The records that methods take and return."""
