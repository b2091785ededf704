"""`download` and `upload`, over FTP, FTPS and SFTP."""

from surefoot.activities.attempt import Prepare

STEPS: dict[str, Prepare] = {}
