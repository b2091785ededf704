"""Takes the users' own activities that have `@surefoot.once` through the write protocol."""
