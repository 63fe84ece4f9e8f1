# yaml-language-server: $schema=config.schema.json
#
# A starting config. Feed it with:
#   beliefd simulate pump --assets 5 --real-time -o mqtt://127.0.0.1:1883
broker: mqtt://127.0.0.1:1883      # or `embedded`, to try it without a broker
http: 127.0.0.1:9464

monitors:
  pump:
    model: pump                    # a shipped model, or a file next to this one
    assets: pumps.csv              # optional: each pump's own constants
    inputs:
      - topic: plant/{asset}/telemetry     # a JSON object whose keys are named like the model's variables
        time: time
      - topic: plant/{asset}/aux           # another shape of JSON
        fields: {thermometer: bearing.temp}
      - topic: plant/{asset}/load          # a bare value
        variable: load
