package stream

import (
	"dvsniff/dissect/internal/stream/websocket"
	"dvsniff/internal/budget"
)

// connExtras covers a connection's upgrade, its small buffers, its notes and its entries in maps.
const connExtras = 512

var socketCost = budget.SizeOf[websocket.Socket]()

func (p *Pool) connCost() int { return p.options.ConsumerCost + socketCost + connExtras }

// setCost brings the ledger up to date with what the connection holds, apart from its messages.
func (c *Conn) setCost(bytes int) {
	c.pool.memory.Add(bytes - c.cost)
	c.cost = bytes
}

// Release takes a closed connection out of the ledger. It may be called again.
func (c *Conn) Release() { c.setCost(0) }
