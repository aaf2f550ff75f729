"""The door for a workspace's ops: manifests, specs, loading, and the commands around a port."""
