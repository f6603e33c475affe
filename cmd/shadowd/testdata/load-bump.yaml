{rate: 100, duration: 2s, entities: 3, changes: 0.2, warm: true, version_bump: 500ms}
