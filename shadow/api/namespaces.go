package api

import "time"

// Namespaces answers GET /v1/namespaces, for tools that build ids and keys.
type Namespaces struct {
	GlobalVersion    int         `json:"global_version"`
	TestPrefix       string      `json:"test_prefix"`
	ToleranceSeconds float64     `json:"tolerance_seconds"`
	Namespaces       []Namespace `json:"namespaces"`
}

// Namespace is what the daemon expects of one of the app's policies.
type Namespace struct {
	Name string `json:"name"`
	Policy
	Critical bool `json:"critical"`
}

// Sandbox answers GET /sandbox with the addresses of the embedded stores.
type Sandbox struct {
	// RedisURL names no database. The live cache is /0.
	RedisURL      string `json:"redis_url"`
	FirestoreAddr string `json:"firestore_addr"`
	Project       string `json:"project"`
}

// ChangeRequest is the body of POST /sandbox/change. Invalidate defaults to true.
type ChangeRequest struct {
	Namespace  string `json:"namespace"`
	ID         string `json:"id"`
	Invalidate bool   `json:"invalidate"`
}

// ChangeReply says which namespaces a write changed, since they can share a field.
type ChangeReply struct {
	CommitTime time.Time `json:"commit_time"`
	Changed    []string  `json:"changed"`
}
