package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/caphost/caphost/host/internal/console/readable"
)

func toTerminal() bool { return isatty.IsTerminal(os.Stdout.Fd()) }

// printAnswer prints someone else's JSON. On a terminal, what cannot be seen is escaped.
func printAnswer(text string) error {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if toTerminal() {
		for i, line := range lines {
			lines[i] = readable.Text(line)
		}
	}
	_, err := fmt.Println(strings.Join(lines, "\n"))
	return err
}

func saveFlag(cmd *cobra.Command, folder *string) {
	cmd.Flags().StringVar(folder, "save", "", "save the result's images and files in this `folder`")
}

// makeSaveFolder comes before the call, which could not be taken back.
func makeSaveFolder(folder string) error {
	if err := os.MkdirAll(cmp.Or(folder, "."), 0o755); err != nil {
		return fmt.Errorf("--save needs a folder: %w", err)
	}
	return nil
}

// reportAttachments names each attachment on standard error, and saves the files in folder, unless that is empty.
func reportAttachments(list []byte, folder string) error {
	var number int
	var unsaved bool
	for _, a := range readable.Attachments(list) {
		switch {
		case a.Name == "":
			fmt.Fprintln(os.Stderr, "attached:", a.About)
		case folder == "":
			fmt.Fprintf(os.Stderr, "attached: %s (%s)\n", a.Name, a.About)
			unsaved = true
		default:
			path, err := saveNew(folder, &number, a)
			if err != nil {
				return fmt.Errorf("the call succeeded, but %s was not saved: %w", a.Name, err)
			}
			fmt.Fprintf(os.Stderr, "saved: %s (%s)\n", path, a.About)
		}
	}
	if unsaved {
		fmt.Fprintln(os.Stderr, "The files were not saved; --save FOLDER does that.")
	}
	return nil
}

// saveNew puts the next free number before a file's name. So it replaces nothing,
// and a provider cannot choose a name that some program would act on.
func saveNew(folder string, number *int, a readable.Attachment) (path string, _ error) {
	for {
		*number++
		path = filepath.Join(folder, fmt.Sprint(*number, "-", a.Name))
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = file.Write(a.Data)
		return path, errors.Join(err, file.Close())
	}
}
