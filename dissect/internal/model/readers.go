package model

import (
	"dvsniff/reassembly"
)

// NoTunnelEvents ignores every event. A reader embeds it, and overrides those that it needs.
type NoTunnelEvents struct{}

// AcceptScopeOpened does nothing.
func (NoTunnelEvents) AcceptScopeOpened(*AcceptScope) {}

// AcceptScopeNamed does nothing.
func (NoTunnelEvents) AcceptScopeNamed(*AcceptScope) {}

// AcceptScopeEnded does nothing.
func (NoTunnelEvents) AcceptScopeEnded(*AcceptScope) {}

// EndOpened does nothing.
func (NoTunnelEvents) EndOpened(*TunnelEnd) {}

// EndAnswered does nothing.
func (NoTunnelEvents) EndAnswered(*TunnelEnd) {}

// EndStreaming does nothing.
func (NoTunnelEvents) EndStreaming(*TunnelEnd, reassembly.Position) {}

// EndEnding does nothing.
func (NoTunnelEvents) EndEnding(*TunnelEnd, Cause, reassembly.Position) {}

// EndClosed does nothing.
func (NoTunnelEvents) EndClosed(*TunnelEnd) {}
