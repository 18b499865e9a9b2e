"""The agreement checks on a user's own data: the evidence for a migration."""
