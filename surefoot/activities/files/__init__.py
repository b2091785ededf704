"""FTP, FTPS and SFTP. `steps` has the step types, and all their traffic goes through `servers.FileServers`."""
