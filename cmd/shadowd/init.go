package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/shadowd/shadowd/shadow/daemon/config"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "init [FILE]", Short: "Write a configuration to start from", Args: cobra.MaximumNArgs(1)}
	file := addConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := cmp.Or(append(args, file.path, defaultConfigPath)...)
		created, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists, and is left as it is; name another file", path)
		} else if err != nil {
			return err
		}
		_, err = created.Write(config.Starter)
		if err = errors.Join(err, created.Close()); err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Set its project and Redis URLs, then run `shadowd check`.\n", path)
		}
		return err
	}
	return cmd
}
