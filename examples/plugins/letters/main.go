// Command letters offers a capability for each template in a folder. It shows
// capabilities that are known only at run time, and attachments.
package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/caphost/caphost/sdk"
)

type settings struct {
	Folder sdk.Path `json:"folder" doc:"The templates: .txt files with fields such as ${name}."`
}

var folder string

var plugin = sdk.New("letters", sdk.Settings(configure), sdk.Raw(list, run))

func main() { sdk.Serve(plugin) }

func configure(_ context.Context, _ sdk.Setup, s settings) (sdk.Limits, error) {
	folder = string(s.Folder)
	return sdk.Limits{}, nil
}

func list(context.Context) (listing sdk.Listing, _ error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return listing, sdk.InvalidArgument("folder", "cannot be read: %v", err)
	}
	for _, file := range files {
		name, isTemplate := strings.CutSuffix(file.Name(), ".txt")
		template, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if !isTemplate || err != nil {
			listing.Skipped = append(listing.Skipped, sdk.Skipped{Origin: file.Name(), Reason: "it is not a .txt file that can be read"})
			continue
		}
		listing.Capabilities = append(listing.Capabilities, sdk.RawCapability{
			Name: "letter_" + name, Origin: file.Name(), Description: "Writes the " + name + " letter.", Input: schemaOf(string(template)),
		})
	}
	return listing, nil
}

// schemaOf requires a string for each field of a template.
func schemaOf(template string) json.RawMessage {
	properties, required := map[string]json.RawMessage{}, []string{}
	os.Expand(template, func(field string) string {
		if properties[field] == nil {
			properties[field], required = json.RawMessage(`{"type":"string"}`), append(required, field)
		}
		return ""
	})
	schema, _ := json.Marshal(map[string]any{"type": "object", "properties": properties, "required": required})
	return schema
}

func run(ctx context.Context, origin string, arguments json.RawMessage) (json.RawMessage, error) {
	var fields map[string]string
	if err := json.Unmarshal(arguments, &fields); err != nil {
		return nil, err
	}
	template, err := os.ReadFile(filepath.Join(folder, origin))
	if err != nil {
		return nil, err
	}
	letter := os.Expand(string(template), func(field string) string { return fields[field] })
	sdk.Attach(ctx, sdk.File(origin, "text/plain", []byte(letter)))
	return json.Marshal(map[string]int{"words": len(strings.Fields(letter))})
}
