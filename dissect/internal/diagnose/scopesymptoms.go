package diagnose

// scopeSymptoms has the symptoms that a socket's scopes list. Most sockets that have any have one such scope at a time,
// which takes no map. Nil has none.
type scopeSymptoms struct {
	key    ScopeKey
	first  []*symptom // those of key; nil if that place is free
	others map[ScopeKey][]*symptom
}

func (s *scopeSymptoms) of(key ScopeKey) []*symptom {
	switch {
	case s == nil:
		return nil
	case s.first != nil && s.key == key:
		return s.first
	}
	return s.others[key]
}

// with gives a scope its list, which is not empty, and returns the whole.
func (s *scopeSymptoms) with(key ScopeKey, list []*symptom) *scopeSymptoms {
	switch {
	case s == nil:
		return &scopeSymptoms{key: key, first: list}
	case s.first != nil && s.key == key, s.first == nil && s.others[key] == nil:
		s.key, s.first = key, list
	case s.others == nil:
		s.others = map[ScopeKey][]*symptom{key: list}
	default:
		s.others[key] = list
	}
	return s
}

func (s *scopeSymptoms) forget(key ScopeKey) {
	switch {
	case s == nil:
	case s.first != nil && s.key == key:
		s.key, s.first = ScopeKey{}, nil
	default:
		delete(s.others, key)
	}
}
