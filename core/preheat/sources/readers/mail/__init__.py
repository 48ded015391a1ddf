"""Mail, invitations and contacts."""
