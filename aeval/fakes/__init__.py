"""Answers a trial's calls to faked programs, hosts and MCP servers, from outside its sandbox."""
