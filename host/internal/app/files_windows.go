package app

func openFiles() int { return 1 << 30 }
