package fscache

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

// A namespace is part of keys and of the names of environment variables.
var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

// Policy defines one namespace: one small projection of a document, never the whole of it.
type Policy struct {
	Namespace string
	// TTL is whole seconds. Each entry gets its own, by JitterTTL.
	TTL time.Duration
	// Version is raised when the value's shape changes. It defaults to 1.
	Version int
}

func (p Policy) check() error {
	switch {
	case !namespacePattern.MatchString(p.Namespace):
		return fmt.Errorf("namespace %q: use only letters, digits and underscores", p.Namespace)
	case p.TTL < time.Second || p.TTL%time.Second != 0:
		return errors.New(p.Namespace + ": the TTL must be whole seconds, at least one")
	case p.Version < 0:
		return errors.New(p.Namespace + ": the version can't be negative")
	}
	return nil
}

// Invalidations lists, for each named write, the namespaces that it makes stale.
type Invalidations map[string][]string

// The app's three low-risk projections of users/{uid}.
const (
	UserLanguage           = "user_language"
	UserTranscriptionPrefs = "user_transcription_prefs"
	UserAIProfile          = "user_ai_profile"
)

// AppPolicies are the policies of the app's Python cache, for a Go service that shares its entries.
func AppPolicies() []Policy {
	return []Policy{
		{Namespace: UserLanguage, TTL: 300 * time.Second},
		{Namespace: UserTranscriptionPrefs, TTL: 120 * time.Second},
		{Namespace: UserAIProfile, TTL: 300 * time.Second},
	}
}

// AppInvalidations is the table that goes with AppPolicies.
func AppInvalidations() Invalidations {
	return Invalidations{
		"set_user_language_preference":       {UserLanguage, UserTranscriptionPrefs},
		"set_user_transcription_preferences": {UserTranscriptionPrefs},
		"set_user_custom_stt_usage":          {UserTranscriptionPrefs},
		"update_ai_user_profile":             {UserAIProfile},
	}
}
