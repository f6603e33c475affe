package fscache

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shadowd/shadowd/shadow/mirror"
)

// The environment variables that apply to every namespace.
const (
	GlobalFlag        = "FIRESTORE_CACHE_ENABLED"
	GlobalVersionFlag = "FIRESTORE_CACHE_GLOBAL_VERSION"
)

// NamespaceFlag names the variable that switches one namespace on or off.
func NamespaceFlag(namespace string) string { return variable(namespace, "ENABLED") }

// PercentFlag names the variable that limits a namespace to a percentage of entities.
func PercentFlag(namespace string) string { return variable(namespace, "PERCENT") }

// EntitiesFlag names the variable that limits a namespace to a comma-separated list of ids.
func EntitiesFlag(namespace string) string { return variable(namespace, "ENTITIES") }

func variable(namespace, suffix string) string {
	return "FIRESTORE_CACHE_" + strings.ToUpper(namespace) + "_" + suffix
}

// IsTrue reads a flag as the app does: 1, true, yes or on, in any letter case.
func IsTrue(text string) bool {
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true
	}
	return false
}

// Flags says what is switched on. In the zero value nothing is.
type Flags struct {
	lookup        func(string) (string, bool)
	globalVersion *int
}

// FlagsFromEnv reads the flags through lookup, which is usually os.LookupEnv.
func FlagsFromEnv(lookup func(string) (string, bool)) (Flags, error) {
	flags := Flags{lookup: lookup}
	if text, _ := lookup(GlobalVersionFlag); text != "" {
		version, err := strconv.Atoi(text)
		// Another spelling, such as 02, might give Python and Go different keys.
		if err != nil || version < 0 || strconv.Itoa(version) != text {
			return Flags{}, fmt.Errorf("%s must be a plain whole number, such as 2", GlobalVersionFlag)
		}
		flags.globalVersion = &version
	}
	return flags, nil
}

// GlobalVersion is part of every key, so a new one abandons all entries. It defaults to 1.
func (f Flags) GlobalVersion() int {
	if f.globalVersion == nil {
		return 1
	}
	return *f.globalVersion
}

// Enabled reports whether a namespace is on for any entity. Its own flag wins over
// the global one, except that, unlike in the app, an explicit global false wins over all.
func (f Flags) Enabled(namespace string) bool {
	if f.lookup == nil {
		return false
	}
	global, _ := f.lookup(GlobalFlag)
	if global != "" && !IsTrue(global) {
		return false
	}
	if own, isSet := f.lookup(NamespaceFlag(namespace)); isSet {
		return IsTrue(own)
	}
	return IsTrue(global)
}

// rollout is the flags of one namespace, read once.
type rollout struct {
	globalVersion int
	percent       float64
	entities      map[string]bool
}

func (r *rollout) includes(id string) bool {
	return r.percent == 100 || r.entities[id] || r.percent > 0 && mirror.InPercentage(id, r.percent)
}

func (f Flags) rolloutOf(namespace string) (*rollout, error) {
	r := &rollout{globalVersion: f.GlobalVersion()}
	if !f.Enabled(namespace) {
		return r, nil
	}
	r.percent = 100
	// An empty list means nobody, so that removing the last id doesn't switch everybody on.
	if list, isSet := f.lookup(EntitiesFlag(namespace)); isSet {
		r.percent, r.entities = 0, map[string]bool{}
		for id := range strings.SplitSeq(list, ",") {
			r.entities[strings.TrimSpace(id)] = true
		}
	}
	if text, isSet := f.lookup(PercentFlag(namespace)); isSet {
		if r.percent = numberOrNaN([]byte(text)); math.IsNaN(r.percent) || r.percent < 0 || r.percent > 100 {
			return nil, fmt.Errorf("%s must be a number from 0 to 100", PercentFlag(namespace))
		}
	}
	return r, nil
}
