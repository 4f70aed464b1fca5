package diagnose

import "dvsniff/dissect/internal/model"

// This file is about the calls that a container makes to the daemon which runs it. They have no end here, since no
// relay comes into it: the daemon owes each answer, on its own socket.

func inRun(w *model.Work) bool { return w.End != nil && w.End.Side == model.Runner }

// runner returns the daemon that answers such a call, or nil if its socket has not named it.
func (e *Engine) runner(w *model.Work) *daemon {
	if name := w.End.Daemon(); name.Known() {
		return e.daemons[name.Text]
	}
	return nil
}

func (e *Engine) describeInRun(w *model.Work) *Detail {
	return &Detail{Scope: w.End.Scope, To: Connector, Near: e.host.Trail(w.End), InnerScope: new(w.Number), Tag: w.Tag}
}
