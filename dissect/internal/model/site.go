package model

// Site is what a dialer asked a listener for, which tells Diverge from others on a shared one. Each part is a digest, since
// a path may hold a secret, and is 0 if it was not seen.
type Site struct {
	ServerName, Host, Path uint64
	// UsualPath says that the path is one that Diverge has by default.
	UsualPath bool
}

// Matches reports whether two sites agree in every part that both have.
func (s Site) Matches(other Site) bool {
	agree := func(a, b uint64) bool { return a == b || a == 0 || b == 0 }
	return agree(s.ServerName, other.ServerName) && agree(s.Host, other.Host) && agree(s.Path, other.Path)
}
