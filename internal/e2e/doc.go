// Package e2e tests shadowd as users run it: real processes, real programs and the commands that the docs show.
package e2e
