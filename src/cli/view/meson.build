cli_uses = []
