//go:build linux || libpcap

package live

import "golang.org/x/net/bpf"

// label names a place in a program.
type label string

// program builds classic BPF with forward jumps to labels. A conditional jump reaches only 255 instructions, so
// here it never does more than step over an unconditional one, which reaches anywhere.
type program struct {
	code    []bpf.Instruction
	pending map[label][]int // the jumps that wait for each label
}

func (p *program) add(code ...bpf.Instruction) { p.code = append(p.code, code...) }

func (p *program) jump(to label) {
	if p.pending == nil {
		p.pending = map[label][]int{}
	}
	p.pending[to] = append(p.pending[to], len(p.code))
	p.add(bpf.Jump{})
}

// jumpIf jumps if the accumulator passes the test against any of the values.
func (p *program) jumpIf(test bpf.JumpTest, to label, values ...uint32) {
	for _, value := range values {
		p.add(bpf.JumpIf{Cond: test, Val: value, SkipFalse: 1})
		p.jump(to)
	}
}

// mark makes the next instruction the target of the jumps to l so far.
func (p *program) mark(l label) {
	for _, at := range p.pending[l] {
		p.code[at] = bpf.Jump{Skip: uint32(len(p.code) - at - 1)}
	}
	delete(p.pending, l)
}
