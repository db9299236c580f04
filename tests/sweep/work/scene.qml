import QtQuick

Window {
    visible: true

    Image {
        width: 64
        height: 64
        source: "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
        Component.onCompleted: grabToImage(shot => Qt.exit(shot.saveToFile("a.jpg") ? 0 : 1))
    }
}
