//go:build !linux

package main

type freshHeap struct{}

func useHugePages(int) *freshHeap { return nil }

func (*freshHeap) prepare(uint64) {}
