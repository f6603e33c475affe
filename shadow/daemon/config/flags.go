package config

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shadowd/shadowd/shadow/fscache"
)

const flagPrefix = "FIRESTORE_CACHE_"

// ReadFlags takes the cache's flags from an environment file. The other lines, with their secrets, are not parsed.
func ReadFlags(name string, file io.Reader) (map[string]string, error) {
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	flags := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") || !strings.Contains(line, flagPrefix) {
			continue
		}
		setting, _, _ := strings.Cut(line, " #")
		parsed, err := godotenv.Unmarshal(line)
		maps.DeleteFunc(parsed, func(flag, _ string) bool { return !strings.HasPrefix(flag, flagPrefix) })
		if err != nil || len(parsed) == 0 || strings.Contains(setting, "$") {
			return nil, fmt.Errorf("%s:%d: write this flag as NAME=value, with the value itself and no variable", name, i+1)
		}
		maps.Copy(flags, parsed)
	}
	return flags, nil
}

// Trap is something in the app's flags that will not do what its author thinks.
type Trap struct {
	Flag    string `json:"flag"`
	Problem string `json:"problem"`
}

// Traps reads the app's environment as the app does.
func (c *Config) Traps(env map[string]string) (traps []Trap) {
	note := func(flag, format string, args ...any) {
		traps = append(traps, Trap{flag, fmt.Sprintf(format, args...)})
	}
	global, globalSet := env[fscache.GlobalFlag]
	known := map[string]bool{fscache.GlobalFlag: true}
	for _, ns := range c.Namespaces {
		flag := fscache.NamespaceFlag(ns.Name)
		known[flag] = true
		own, ownSet := env[flag]
		switch {
		case fscache.IsTrue(own) && globalSet && !fscache.IsTrue(global):
			note(flag, "%s is off, but this flag wins, so %s is still cached: a rollback must set it to false too", fscache.GlobalFlag, ns.Name)
		case !ownSet && fscache.IsTrue(global) && ns.Critical():
			note(fscache.GlobalFlag, "this switches on the critical namespace %s too: set %s=false until its stage has passed", ns.Name, flag)
		}
		if fscache.IsTrue(own) && ns.Critical() {
			note(flag, "%s is critical, and this switches it on: keep it false until its stage has passed", ns.Name)
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(env)) {
		value := env[flag]
		switch {
		case !strings.HasSuffix(flag, "_ENABLED"):
		case !known[flag] && fscache.IsTrue(value):
			note(flag, "this names no namespace of ours: either it is misspelt and does nothing, or nothing checks that cache")
		case !fscache.IsTrue(value) && !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value)):
			note(flag, "the app reads this value as false: only 1, true, yes and on are true")
		}
	}
	flags, err := fscache.FlagsFromEnv(func(name string) (string, bool) { value, ok := env[name]; return value, ok })
	if err != nil {
		note(fscache.GlobalVersionFlag, "%v", err)
	} else if flags.GlobalVersion() != c.Live.GlobalVersion {
		note(fscache.GlobalVersionFlag, "the app uses version %d and live.global_version is %d, so audits would read keys that the app doesn't", flags.GlobalVersion(), c.Live.GlobalVersion)
	}
	return traps
}
