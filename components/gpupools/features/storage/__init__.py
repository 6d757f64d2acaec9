"""OSS and NAS storage, and the volume claims that pods mount."""
