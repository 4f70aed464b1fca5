//go:build !linux

package command

func withholdRights() error { return nil }
