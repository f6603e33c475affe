package daemon

// Patterns lists the routes that the daemon serves.
func (d *Daemon) Patterns() (patterns []string) {
	for _, rt := range d.routes() {
		patterns = append(patterns, rt.pattern)
	}
	return patterns
}
