package main

import (
	"time"

	"github.com/spf13/cobra"
)

// waitNeedsUnit explains the spare argument that `--wait 10` leaves.
const waitNeedsUnit = "a limit for --wait needs its unit, as in 10m"

// waitFlag is --wait, with or without a time limit.
type waitFlag struct{ limit time.Duration }

func addWaitFlag(cmd *cobra.Command, until string) *waitFlag {
	f := new(waitFlag)
	cmd.Flags().DurationVar(&f.limit, "wait", 0, "wait "+until+", for at most this long")
	cmd.Flags().Lookup("wait").NoOptDefVal = "30m"
	return f
}

// take removes the limit from args, where it was written as `--wait 10m`.
func (f *waitFlag) take(args []string) (rest []string) {
	for _, arg := range args {
		if limit, err := time.ParseDuration(arg); err == nil && f.limit > 0 {
			f.limit = limit
		} else {
			rest = append(rest, arg)
		}
	}
	return rest
}

// poll calls try until it is done, the limit passes or the command is interrupted, and returns its last error.
func (f *waitFlag) poll(cmd *cobra.Command, try func() (done bool, err error)) error {
	deadline := time.Now().Add(f.limit)
	for interval := 500 * time.Millisecond; ; interval = min(interval*5/4, 15*time.Second) {
		done, err := try()
		if done || !time.Now().Before(deadline) {
			return err
		}
		select {
		case <-cmd.Context().Done():
			return err
		case <-time.After(min(interval, time.Until(deadline))):
		}
	}
}
